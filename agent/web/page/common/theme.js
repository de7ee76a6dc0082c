// Applies the chosen theme before anything is painted, which a module would be too late for.
document.documentElement.dataset.theme = localStorage.getItem("flameagent-theme") ?? "auto";
