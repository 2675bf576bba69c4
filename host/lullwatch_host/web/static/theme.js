// Light or dark: the viewer's last choice, or else the system's. It runs before the page is drawn.

{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const { dataset } = document.documentElement;
  const show = () => {
    dataset.theme = system.matches ? "dark" : "light";
    dataset.theme = localStorage.theme ?? dataset.theme; // It throws where storage is blocked.
  };
  addEventListener("click", ({ target }) => {
    if (target.id !== "theme") return;
    dataset.theme = dataset.theme === "dark" ? "light" : "dark";
    localStorage.theme = dataset.theme;
  });
  system.onchange = show;
  show();
}
