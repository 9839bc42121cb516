// A rule as a sentence with counts. A sentence is a list of texts and of items, which are shown bold.

const units = `${words.unit}s`;
const byEvents = words.unit === "event";
const isKnown = (...values) => values.every((value) => value !== undefined && value !== null);

/** A template whose values may be sentences themselves. */
const say = (texts, ...values) =>
  texts.flatMap((text, place) => [text, values[place] ?? ""]).flat();

const plainText = (sentence) => sentence.map((part) => part.item ?? part).join("");
const sentenceNodes = (sentence) =>
  sentence.map((part) => (typeof part === "string" ? part : element("strong", {}, part.item)));

/** "A, B and C", with ", then" between the steps of a sequence. */
function sideWords(side, rule) {
  const named = (text) =>
    side === head && words.headName && !text.includes("=") ? `${words.headName}=${text}` : text;
  const listed = (step) =>
    interleaved(
      step.map((item) => ({ item: named(itemNames[item]) })),
      (place) => (place === step.length - 1 ? " and " : ", "),
    );
  return interleaved(stepsOf(side.values[rule]).map(listed), () => ", then ");
}

/** What the units did that the rule is about: "also had C", or "had C later, within 30 days". */
function headWords(rule, count) {
  const items = sideWords(head, rule);
  if (byEvents) {
    const when = words.timing.replace(/^later(,|$)/, "").trim();
    return say`${count === 1 ? "was" : "were"} followed by ${items}${when && ` ${when}`}`;
  }
  // Under a condition, the same item may stand for something else, such as its return.
  const isRepeat =
    !words.hasCondition && itemsOf(head, rule).every((item) => itemsOf(body, rule).includes(item));
  if (words.timing)
    return say`had ${items}${isRepeat && words.relation === "later" ? " again" : ""} ${words.timing}`;
  if (words.relation === "linked")
    return say`also had ${items} under the conditions at the top of the page`;
  return say`${itemsOf(body, rule).length ? "also " : ""}had ${items}`;
}

function bodyWords(rule) {
  const size = itemsOf(body, rule).length;
  if (!size) return "";
  const steps = stepsOf(body.values[rule]);
  const together = words.timing && steps.length === 1 && size > 1 ? " together" : "";
  return say` with ${sideWords(body, rule)}${together}`;
}

function liftWords(lift) {
  if (!Number.isFinite(lift) || lift === 0) return "";
  if (Math.abs(lift - 1) < 0.05) return ", about the usual rate";
  return lift > 1
    ? `, ${roughly(lift)} times the usual rate`
    : `, only ${percent(lift)} of the usual rate`;
}

/** "12 (63%)", or whichever of the two is known. */
function portion(count, share) {
  if (count === 0 || share === 0) return "none";
  if (!isKnown(share)) return isKnown(count) ? wholeText(count) : "some";
  return isKnown(count) ? `${wholeText(count)} (${percent(share)})` : percent(share);
}

const among = (count) => (isKnown(count) ? amount(count, words.unit) : `the ${units}`);

function ruleClause(rule, { count, bodyCount, confidence }) {
  const part = portion(count, confidence);
  return say`${among(bodyCount)}${bodyWords(rule)}, ${part} ${headWords(rule, count)}`;
}

function patternClause(rule, { count, total, support }) {
  const isLong = itemsOf(body, rule).length > 1;
  const inSteps = stepsOf(body.values[rule]).length > 1;
  const { after, within, span } = words.gaps;
  const limits = [
    after && `at least ${after} between steps`,
    within && `at most ${within} between steps`,
    span && `at most ${span} from first to last`,
  ].filter(Boolean);
  const ending = inSteps
    ? limits.length && `, with ${limits.join(" and ")}`
    : isLong && " together";
  const verb = byEvents && inSteps ? "completed" : "had";
  return say`${among(total)}, ${portion(count, support)} ${verb} ${sideWords(body, rule)}${ending || ""}`;
}

const clauseOf = head ? ruleClause : patternClause;
const rateOf = (facts) => (head ? facts.confidence : facts.support);

/** For a table that has the ratio of the two rates, but not the rates. */
function changeSentence(rule) {
  const change = byMeasure.get("change")?.values[rule];
  const [first, other] = words.sets;
  const subject = say`The share of ${units}${head ? bodyWords(rule) : ""}`;
  const share = say`${subject} that ${head ? headWords(rule) : say`had ${sideWords(body, rule)}`}`;
  if (!isKnown(change)) return say`${share} is not given for ${first} and ${other}.`;
  if (change > 0 && change < Infinity)
    return say`${share} was ${roughly(change)} times as great in ${first} as in ${other}.`;
  const [some, none] = change ? [first, other] : [other, first];
  return say`${share} was above 0 in ${some}, and 0 in ${none}.`;
}

function ratesSentence(rule) {
  const [first, other] = [false, true].map((inOther) => ({ inOther, ...factsOf(rule, inOther) }));
  if (!isKnown(rateOf(first)) && !isKnown(rateOf(other))) return changeSentence(rule);
  // The set with more to tell gets the full clause.
  const weight = (facts) => (isKnown(rateOf(facts)) ? 1 + (rateOf(facts) > 0) : 0);
  const [told, rest] = weight(first) >= weight(other) ? [first, other] : [other, first];
  const [toldName, restName] = [told, rest].map(({ inOther }) => words.sets[Number(inOther)]);
  const [base, rate] = [head ? rest.bodyCount : rest.total, rateOf(rest)];
  let second = say`no ${words.unit} had ${sideWords(body, rule)}`;
  if (isKnown(rest.count, base, rate))
    second = `${wholeText(rest.count)} of ${wholeText(base)} (${percent(rate)}) did`;
  else if (isKnown(rate)) second = `${rate ? percent(rate) : "none"} did`;
  else if (!byMeasure.has(head ? "other_confidence" : "other_support"))
    second = "the rate is not given";
  return say`In ${toldName}, of ${clauseOf(rule, told)}. In ${restName}, ${second}.`;
}

function comparisonSentence(rule) {
  const q = byMeasure.get("change_q")?.values[rule];
  const verdict = q <= 0.05 ? " That is more than chance explains." : " That could be chance.";
  return say`${ratesSentence(rule)}${isKnown(q) ? verdict : ""}`;
}

function listSentence(rule) {
  const [position, covered, correct] = ["position", "covered", "correct"].map(
    (name) => byMeasure.get(name)?.values[rule],
  );
  const reach = position > 1 ? " that no earlier rule decides" : "";
  const part = portion(correct, isKnown(correct) && covered ? correct / covered : undefined);
  return say`Of ${among(covered)}${bodyWords(rule)}${reach}, ${part} had ${sideWords(head, rule)}.`;
}

/** The typical wait, and any sums. */
function afterwords(rule) {
  return measures.map((measure) => {
    const value = measure.values[rule];
    if (value === null) return "";
    if (measure.measure === "total")
      return ` In those, the items' ${measure.name} came to ${numberText(measure, value)}.`;
    if (measure.measure !== "median_gap") return "";
    const unit = value === 1 ? measure.unit.replace(/s\b/, "") : measure.unit;
    return ` The typical wait was ${`${roughly(value)} ${unit}`.trim()}.`;
  });
}

function sentenceOf(rule) {
  const keys = textColumns.filter((column) => column.leading);
  // France speaks for itself; 12 and true need their column's name.
  const named = (column, text) =>
    /^(?!true$|false$)\p{L}{2}/u.test(text) ? text : `${column.name} ${text}`;
  const place = keys.map((column) => named(column, cellText(column, rule))).join(", ");
  const opening = place && `${place}: `;
  if (isRuleList) return say`${opening}${listSentence(rule)}`;
  if (isComparison) return say`${opening}${comparisonSentence(rule)}`;
  const facts = factsOf(rule);
  const doubt =
    facts.lift >= 1.05 && merits[rule].isSound === false ? " That could be chance." : "";
  return say`${opening}Of ${clauseOf(rule, facts)}${liftWords(facts.lift)}.${doubt}${afterwords(rule)}`;
}
