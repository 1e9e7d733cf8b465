// Puts the page together, and keeps it in step with the address bar.

let drawnFor = null;

function showResults() {
  // Drawing again would lose the focus and the scroll position of each grid.
  const filters = JSON.stringify(FILTERS.map(({ key }) => place.get(key)));
  if (filters === drawnFor) return;
  drawnFor = filters;
  const shown = applyFilters();
  showGrids(shown);
  showFailures(shown);
}

function followAddress() {
  showAnswer();
  showResults();
  showCell();
}

/** Links within the page leave the picked version and the filters as they are. */
function followLink(event) {
  const link = event.target.closest('a[href^="#"]');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  if (link.hash.startsWith("#cell=")) return openCell(link);
  const section = byId(link.hash.slice(1));
  section.tabIndex = -1;
  section.focus({ preventScroll: true });
  section.scrollIntoView();
}

showPicker();
showFigures();
showFilters(showResults);
showKey();
followAddress();

addEventListener("hashchange", followAddress);
document.addEventListener("click", followLink);
dialog.addEventListener("close", afterClosing);
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
