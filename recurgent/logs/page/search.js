// Finds the calls whose logged values hold every word of the search.

const SHORT_ID = 8;
const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");

class Search {
  constructor(text, errorsOnly) {
    const words = [...text.matchAll(/"([^"]+)"|\S+/g)].map(([word, phrase]) => phrase ?? word);
    // Values are shown as JSON, where a quote or a backslash of the user's has one more backslash.
    const spellings = (word) => [JSON.stringify(word).slice(1, -1), word].map(escaped).join("|");
    this.words = words.map((word) => [word.toLowerCase(), new RegExp(spellings(word), "iu")]);
    this.any = new RegExp(`(${words.map(spellings).join("|")})`, "iu");
    this.errorsOnly = errorsOnly;
    this.isOn = errorsOnly || words.length > 0;
  }

  matches(call) {
    if (this.errorsOnly && !call.error) return false;
    const errors = [call.error, ...call.steps.map((step) => step.error)];
    call.text ??= [call.name + call.arguments, ...Object.values(call.values), ...errors].join("\n");
    // An id counts only from its start and at the length that `recurgent log` prints, since the
    // digits of random ids would match many a number.
    const isId = (word) => word.length >= SHORT_ID && call.id.startsWith(word);
    return this.words.every(([word, pattern]) => pattern.test(call.text) || isId(word));
  }

  // The text in pieces, with the words that were searched for marked.
  marked(text) {
    if (!this.words.length) return text;
    return text.split(this.any).map((piece, n) => (n % 2 ? element("mark", "", piece) : piece));
  }
}
