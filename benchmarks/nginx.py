"""nginx on 200 loopback addresses, serving a folder."""

import subprocess
import time
from contextlib import contextmanager

from tests.support.servers import free_port

HOSTS = [f"127.0.1.{number}" for number in range(1, 201)]
ALLOW = ["--allow-network", "127.0.0.0/8"]

_CONFIG = """
daemon off; worker_processes 1; worker_rlimit_nofile 8192; pid {folder}/nginx.pid;
events {{ worker_connections 4096; }}
http {{
  log_format times '$msec $uri'; access_log {log};
  sendfile on; keepalive_requests 1000000; default_type image/jpeg;
  server {{
    {listen}
    root {folder}/www;
    location ~ ^/via/([0-9.:]+)(/.*)$ {{ return 302 http://$1$2; }}
    location ~ ^/tiny/ {{ try_files /tiny.jpg =404; }}
  }}
}}
"""


@contextmanager
def nginx(folder, log=None):
    """Serves `folder/www`, and redirects /via/HOST/PATH. Gives the port."""
    port = free_port()
    listen = "".join(f"listen {host}:{port};" for host in HOSTS)
    config = folder / "nginx.conf"
    config.write_text(
        _CONFIG.format(folder=folder, listen=listen, log=f"{log} times" if log else "off")
    )
    with subprocess.Popen(["nginx", "-e", "/dev/null", "-c", config]) as server:
        try:
            time.sleep(0.5)
            yield port
        finally:
            server.terminate()
