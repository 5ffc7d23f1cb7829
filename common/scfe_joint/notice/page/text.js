// Wording, numbers and dates in the letter's language. Text only ever enters the page as text nodes.

// These could reverse the text around them, and so turn "from 2 to 9" into its opposite.
const DIRECTION_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;
const CENTS = { minimumFractionDigits: 2, maximumFractionDigits: 2 };

/** `element("p.muted", ...children)`. A child is a node, a text or a list of children, or else is left out. */
function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes);
  for (const child of children.flat(Infinity)) {
    if (typeof child === "string") made.append(child.replace(DIRECTION_CONTROLS, ""));
    else if (child instanceof Node) made.append(child);
  }
  return made;
}

/** Set apart, so that its writing direction cannot reorder the sentence around it. */
const isolated = (text) => element("bdi", text);
const stressed = (content) => element("strong", element("bdi", content));

const wordsFor = (words, value) => (Object.hasOwn(words, value) ? words[value] : null);
const isSet = (flag) => /^(1|true|yes|y|t)$/i.test(flag);
const isFlagValue = (fact, value) => fact.is_flag && (isSet(value) || /^(0|false|no|n|f)$/i.test(value));
const isState = (fact, value) => fact.is_state && value === fact.value;
const isAmount = (fact, value) => typeof value === "number"
  && !(isState(fact, value) || isFlagValue(fact, value) || wordsFor(fact.words, value));

const builtIn = (tag) => wordsFor(TEXTS, tag.split("-")[0]);
/** The first of the browser's languages that the page has. */
const browserTag = () => navigator.languages.find(builtIn) ?? "en";

class Language {
  /** Only texts of the letter can be replaced. A language that is not built in borrows the browser's texts. */
  constructor(tag, replaced = {}) {
    this.tag = tag;
    const { fixed, letter } = builtIn(tag) ?? builtIn(browserTag());
    this.wording = { ...letter, ...replaced, ...fixed };
  }

  /** A text of the wording, as children for `element`. What fills a placeholder is never searched for more. */
  say(key, values = {}) {
    const given = new Map(Object.entries(values));
    return this.wording[key].split(/\{(\w+)\}/).map((piece, at) => {
      const filling = at % 2 ? given.get(piece) : piece;
      return typeof filling === "number" ? this.number(filling) : filling;
    });
  }

  list(items) {
    const parts = new Intl.ListFormat(this.tag).formatToParts(items.map((_, at) => String(at)));
    return parts.map(({ type, value }) => (type === "element" ? items[value] : value));
  }

  number(value, options = {}) {
    return new Intl.NumberFormat(this.tag, options).format(value);
  }

  date(iso) {
    return new Intl.DateTimeFormat(this.tag, { dateStyle: "long", timeZone: "UTC" }).format(new Date(iso));
  }

  amount(value, unit, options) {
    if (unit === "%") return this.number(value, { ...options, style: "unit", unit: "percent" });
    const number = this.number(value, options);
    return unit ? this.say("amount", { value: number, unit: isolated(unit) }) : number;
  }

  /** A fact's value, in full unless it has more than eight decimals, as a computed ratio does. Four digits without a
   * unit may be a year, so they are not grouped. */
  value(fact, value) {
    if (value === null) return this.say("missing");
    if (wordsFor(fact.words, value)) return fact.words[value];
    if (isState(fact, value)) return this.say("state", { value: String(value) });
    if (isFlagValue(fact, value)) return this.say(isSet(value) ? "yes" : "no");
    if (fact.kind === "date") return this.date(value);
    if (!isAmount(fact, value)) return String(value);
    const useGrouping = Boolean(fact.unit || fact.decimals) || Math.abs(value) >= 10000;
    const hasCents = fact.decimals && Number(value.toFixed(2)) === value;
    const full = Number(value.toPrecision(15));
    const maximumSignificantDigits = Number(full.toFixed(8)) === full ? 15 : 6;
    return this.amount(value, fact.unit, { ...(hasCents ? CENTS : { maximumSignificantDigits }), useGrouping });
  }

  /** A lay reader should never be told that a prediction is certain. */
  chance(probability, decimals) {
    const percent = (value) => this.number(value, { style: "percent", maximumFractionDigits: decimals });
    const least = 10 ** -(decimals + 2);
    if (probability < least) return this.say("under", { value: percent(least) });
    return probability > 1 - least ? this.say("over", { value: percent(1 - least) }) : percent(probability);
  }
}
