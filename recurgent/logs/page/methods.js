// The table by method, which sorts by any column.

function drawMethods(onChoose) {
  const columns = Object.keys(data.methods[0]);
  const headings = columns.map((column) => {
    const heading = element("th", "", element("button", "", column));
    heading.scope = "col";
    heading.addEventListener("click", () => {
      const first = column === "method" ? "ascending" : "descending";
      const other = column === "method" ? "descending" : "ascending";
      sortBy(column, heading.ariaSort === first ? other : first);
    });
    return heading;
  });

  function row(method) {
    const [name, ...figures] = columns.map((column) => method[column][0]);
    const button = element("button", "", name);
    button.addEventListener("click", () => onChoose(name));
    const cells = [button, ...figures].map((content) => element("td", "", content));
    return element("tr", "", cells);
  }

  function sortBy(column, order) {
    headings.forEach((heading, n) => (heading.ariaSort = columns[n] === column ? order : null));
    const value = (method) => method[column][1] ?? -1;
    const sign = order === "ascending" ? 1 : -1;
    const compare = (a, b) => sign * ((value(a) > value(b)) - (value(a) < value(b)));
    byId("method-rows").replaceChildren(...[...data.methods].sort(compare).map(row));
  }

  byId("scope").textContent = `${data.scope}. Each method's cost is its own, without its children's.`;
  byId("method-headings").append(...headings);
  sortBy("cost", "descending");
}
