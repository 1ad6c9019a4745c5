// Search and sort the front page's list of names.
{
  const list = document.querySelector("#names");
  const lines = [...list.children]; // Those that need attention come first.
  const [search, order, onlyConcerns] = ["#search", "#order", "#concerns"].map((id) => document.querySelector(id));

  const filter = () => {
    for (const line of lines) {
      const text = [...line.querySelectorAll("h2, .remark")].map((part) => part.textContent).join(" ");
      line.hidden = !matchesSearch(text, search.value) || (onlyConcerns.checked && !line.querySelector(".remark"));
    }
    const count = lines.filter((line) => !line.hidden).length;
    document.querySelector("#matching").textContent = count < lines.length ? `${count} of ${lines.length} names` : "";
  };

  search.addEventListener("input", filter);
  onlyConcerns.addEventListener("change", filter);
  order.addEventListener("change", () => {
    const key = (line) => Number(line.dataset[order.value] ?? 0);
    for (const line of [...lines].sort((first, second) => key(first) - key(second))) list.append(line);
  });
}
