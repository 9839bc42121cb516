// Numbers, as the page writes them and as a reader types them.

const formatter = (options) => new Intl.NumberFormat("en", options).format;
const wholeText = formatter({ maximumFractionDigits: 0 });
const threeDigits = formatter({ minimumSignificantDigits: 3, maximumSignificantDigits: 3 });
const twoDigits = formatter({ maximumSignificantDigits: 2 });
const twoDecimals = formatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });
const threeDecimals = formatter({ minimumFractionDigits: 3 });

const amount = (count, noun) => `${wholeText(count)} ${noun}${count === 1 ? "" : "s"}`;

/** For a sentence: 19, 2.5 or 0.12. */
const roughly = (value) => (value >= 10 ? wholeText(value) : twoDigits(value));

/** Only what is always so reads as 100%. */
function percent(share, write = roughly) {
  const text = write(share * 100);
  return `${text === "100" && share < 1 ? Math.floor(share * 1000) / 10 : text}%`;
}

function numberText(measure, value) {
  const size = Math.abs(value);
  if (size === Infinity) return value > 0 ? "∞" : "−∞";
  if (measure.whole) return wholeText(value);
  if (measure.isShare) return value ? percent(value, threeDigits) : "0%";
  if (size >= 1000 || measure.measure === "total") return twoDecimals(value);
  if (size === 0 || size >= 0.1) return threeDecimals(value);
  return size < 0.0001 ? value.toExponential(2) : threeDigits(value);
}

/** The number in a text such as `80%`, `2,5` or `1,232`, or NaN. */
function typedNumber(measure, typed) {
  let text = typed
    .replace(/[\s'’]/g, "")
    .replace("−", "-")
    .replace(/∞|inf(inity)?/i, "Infinity");
  const isPercent = text.endsWith("%");
  text = text.replace(/[%x×]$/, "");
  const isLarge = measure.whole || measure.range?.[1] >= 1000;
  if (/^-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?$/.test(text) && (isLarge || /,.*[,.]/.test(text))) {
    text = text.replaceAll(",", "");
  } else if (
    /^-?[1-9]\d{0,2}(\.\d{3})+(,\d*)?$/.test(text) &&
    (measure.whole || text.includes(","))
  ) {
    text = text.replaceAll(".", "");
  }
  text = text.replace(",", ".");
  if (!/^[+-]?(Infinity|(\d+\.?\d*|\.\d+)(e[+-]?\d+)?)$/i.test(text)) return NaN;
  const value = Number(text);
  // A share is at most 1, so 80 means 80%. So do digits that the table shows before a % sign.
  const isShown = () =>
    measure.values.some(
      (one) =>
        Math.abs(one * 100 - value) <= value / 100 && numberText(measure, one) === `${text}%`,
    );
  const inHundredths = isPercent || (measure.isShare && (value > 1 || isShown()));
  return inHundredths ? Number((value / 100).toPrecision(15)) : value;
}
