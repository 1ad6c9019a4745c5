// The shape map: choose a specimen by click, tap or keyboard, and pick out or hide groups.
{
  const map = document.querySelector(".map"), plot = map.querySelector("svg"), panel = map.querySelector(".specimen");
  const marks = [...plot.querySelectorAll("path[data-group]")];
  const entries = new Map([...map.querySelectorAll(".legend li")].map((entry) => [entry.dataset.group, entry]));
  const visibleMarks = () => marks.filter((mark) => !mark.hasAttribute("hidden"));
  const centreOf = (mark) => mark.dataset.at.split(" ").map(Number);
  const made = (tag, properties) => Object.assign(document.createElement(tag), properties);
  let current;

  const choose = (mark) => {
    if (!mark) return;
    current?.classList.remove("current");
    (current = mark).classList.add("current");
    const { card, picture, source, link, group } = mark.dataset;
    const image = picture ? made("img", { src: picture, alt: "" }) : document.querySelector(`#${card} img`).cloneNode();
    const title = mark.querySelector("title").textContent;
    panel.replaceChildren(
      image,
      link ? made("a", { href: link, textContent: title, dir: "auto" }) : made("b", { textContent: title, dir: "auto" }),
      made("div", { textContent: entries.get(group).querySelector("bdi").textContent, dir: "auto" }),
      made("div", { className: "soft", textContent: source }));
  };

  // The visible mark of the least cost, which is given each mark's offset from a point.
  const cheapest = ([x, y], cost) => {
    let best, least = Infinity;
    for (const mark of visibleMarks()) {
      const [markX, markY] = centreOf(mark), value = cost(markX - x, markY - y);
      if (value < least) [best, least] = [mark, value];
    }
    return best;
  };

  // The nearest mark counts, since a finger is larger than most of them.
  plot.addEventListener("click", (event) => {
    const point = new DOMPoint(event.clientX, event.clientY).matrixTransform(plot.getScreenCTM().inverse());
    choose(cheapest([point.x, point.y], Math.hypot));
  });

  plot.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const step = { PageDown: 1, " ": 1, PageUp: -1 }[event.key];
    if (event.key === "Enter") return panel.querySelector("a")?.click();
    if (!direction && !step) return;
    event.preventDefault();
    const visible = visibleMarks();
    if (step || !current) return choose(visible.at((visible.indexOf(current) + (step ?? 1)) % visible.length));
    choose(cheapest(centreOf(current), (x, y) => {
      const ahead = x * direction[0] + y * direction[1], aside = Math.abs(x * direction[1] + y * direction[0]);
      return ahead > 0 ? ahead + 2 * aside : Infinity;
    }));
  });

  const showGroups = () => {
    const isPicked = (entry) => entry.querySelector("button").ariaPressed === "true";
    const hasPicks = [...entries.values()].some(isPicked);
    for (const part of plot.querySelectorAll("[data-group]")) {
      const entry = entries.get(part.dataset.group);
      part.toggleAttribute("hidden", !entry.querySelector("input").checked);
      part.classList.toggle("faint", hasPicks && !isPicked(entry));
    }
  };

  for (const entry of entries.values()) {
    const button = entry.querySelector("button");
    entry.querySelector("input").addEventListener("change", showGroups);
    button.addEventListener("click", () => {
      button.ariaPressed = button.ariaPressed !== "true";
      showGroups();
    });
  }
  for (const button of map.querySelectorAll("[data-show]"))
    button.addEventListener("click", () => {
      for (const entry of entries.values()) {
        entry.querySelector("input").checked = button.dataset.show === "all";
        entry.querySelector("button").ariaPressed = false;
      }
      showGroups();
    });
  map.querySelector("input[type=search]")?.addEventListener("input", (event) => {
    for (const entry of entries.values()) entry.hidden = !matchesSearch(entry.querySelector("bdi").textContent, event.target.value);
  });
}
