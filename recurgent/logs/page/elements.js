// What the other scripts share. All of them are joined into one, in the order of __init__.py.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

// Strings become text nodes, so nothing that was logged is ever parsed as markup.
function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  for (const child of children.flat()) if (child) node.append(child);
  return node;
}

function link(id, className, ...children) {
  const node = element("a", className, ...children);
  node.href = `#${id}`;
  return node;
}
