// Light or dark, as the system says unless the person has chosen.

import { byId } from "./dom.js";

const themes = ["auto", "light", "dark"];
const button = byId("theme");
let theme = localStorage.getItem("theme") ?? themes[0];

function apply() {
  document.documentElement.dataset.theme = theme;
  button.textContent = `Theme: ${theme}`;
}

button.onclick = () => {
  theme = themes[(themes.indexOf(theme) + 1) % themes.length];
  localStorage.setItem("theme", theme);
  apply();
};
apply();
