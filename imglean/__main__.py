from imglean.cli import main

main()
