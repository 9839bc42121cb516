// The leading findings: a few rules that are strong, are not flukes, and are not near copies.

const FINDINGS = 5;
const RISK = 0.05;
const FEWEST_CASES = 5;

// Of several totals, the one that TOP k chose by.
const leadingTotal =
  measures.find((one) => one.measure === "total" && one.name.toLowerCase() === words.chosenBy) ??
  measureNamed("total");

/** Wilson's lower bound for a rate, three standard errors down. Few cases pull it far. */
function leastRate(hits, tries) {
  const spread = 3 * Math.sqrt((hits * (tries - hits)) / tries + 9 / 4);
  return (hits + 9 / 2 - spread) / (tries + 9);
}

/**
 * Whether the rule beats the usual rate by more than the luckiest of all rules of its size would.
 * This is Chernoff's bound with Bonferroni's correction. The table shows only the rules that won,
 * so at least 100 items are taken to have competed.
 */
function beatsChance(rule, { bodyCount, confidence, usual }) {
  const term = (seen, expected) => (seen ? seen * Math.log(seen / expected) : 0);
  const evidence = bodyCount * (term(confidence, usual) + term(1 - confidence, 1 - usual));
  const items = Math.max(itemNames.length, 100);
  let rivals = Math.log(items);
  for (let size = 1; size < ruleSize.values[rule]; size++) rivals += Math.log(items / size);
  return confidence > usual && evidence >= rivals - Math.log(RISK);
}

/** `isSound` is undefined where the table has too few counts to tell. */
function merit(rule) {
  const given = (name) => byMeasure.get(name)?.values[rule];
  if (isRuleList) return { score: -given("position"), isSound: true };
  if (isComparison) {
    return { score: -(given("change_p") ?? 2), isSound: (given("change_q") ?? 1) <= RISK };
  }
  const facts = factsOf(rule);
  const { count, bodyCount, usual } = facts;
  if (!head) {
    // Single items and steps are the commonest, but say nothing of what goes with them or follows.
    const length = contents.steps ? stepsOf(body.values[rule]).length : ruleSize.values[rule];
    const size = leadingTotal?.values[rule] ?? facts.support ?? count ?? 1;
    return { score: length > 1 ? size : -1 / size, isSound: true };
  }
  if (!isKnown(count, bodyCount) || !count) {
    const strength = facts.lift ? Math.log(facts.lift) : (facts.confidence ?? 1);
    return { score: strength * Math.sqrt(facts.support ?? count ?? 1) };
  }
  const least = leastRate(count, bodyCount);
  if (!usual) return { score: least * Math.log1p(count), isSound: count >= 4 * FEWEST_CASES };
  const isSound = count >= FEWEST_CASES && beatsChance(rule, facts);
  // Of two rules that are about as good, the shorter is easier to act on.
  const brevity = 0.85 ** Math.max(ruleSize.values[rule] - 3, 0);
  return { score: Math.log(least / usual) * Math.log1p(count) * brevity, isSound };
}

const merits = allRules.map(merit);
const byMerit = sortedRules(allRules, { values: merits.map(({ score }) => score) }, true);

/**
 * Rules that share no item come first; then those that share at most half of the shorter one. That an
 * item comes again is much the same finding for every item, so two of those are enough at first.
 */
function unalike(rules) {
  const chosen = new Map();
  for (const allowed of [0, 0.5]) {
    for (const rule of rules) {
      if (chosen.size === FINDINGS) break;
      const items = new Set(allItemsOf(rule));
      const isApart = (other) =>
        [...items].filter((item) => other.has(item)).length <=
        allowed * Math.min(items.size, other.size);
      const repeats = () => [...chosen.values()].filter((other) => other.size === 1).length;
      if (!allowed && items.size === 1 && repeats() >= 2) continue;
      if (!chosen.has(rule) && [...chosen.values()].every(isApart)) chosen.set(rule, items);
    }
  }
  return rules.filter((rule) => chosen.has(rule));
}

/** Two rates on one scale say what lift is without the word. */
function rateBars(rule) {
  const facts = factsOf(rule);
  const rates = isComparison
    ? [
        [words.sets[0], rateOf(facts)],
        [words.sets[1], rateOf(factsOf(rule, true))],
      ]
    : [
        [words.timing ? "after these" : "with these", facts.confidence],
        [`all ${units}`, facts.usual],
      ];
  if (isRuleList || !rates.every(([, rate]) => isKnown(rate) && rate <= 1)) return "";
  const bar = ([name, rate]) => [
    span("", name),
    span("track", styled(span("bar"), { width: `${rate * 100}%` })),
    span("number", percent(rate)),
  ];
  return element("div", { className: "bars", ariaHidden: true }, ...rates.flatMap(bar));
}

function listNote(rules) {
  const sum = (name) => rules.reduce((total, rule) => total + byMeasure.get(name)?.values[rule], 0);
  const [covered, correct] = [sum("covered"), sum("correct")];
  const score = `${portion(correct, correct / covered)} of the ${among(covered)} that they decided in learning`;
  return [
    rules.length > FINDINGS && `The first ${FINDINGS} are shown here.`,
    correct &&
      `The ${amount(rules.length, noun)} got it right for ${score}. New ${units} usually do a little worse.`,
  ];
}

function choiceNote(chosen) {
  const { isSound } = merits[chosen[0]];
  if (isSound === undefined) return "The table has no counts, so these could be flukes.";
  if (!isSound) return "Nothing here is clear enough to rule out chance. Take these as leads only.";
  if (isComparison) return "The clearest differences between the two.";
  if (!head && leadingTotal) return `The ${noun}s with the greatest ${leadingTotal.name}.`;
  if (!head) return `The commonest ${noun}s.`;
  if (!factsOf(chosen[0]).usual) return "Rules that hold often, and in many cases.";
  if (byEvents)
    return "The strongest links. Events that come in bursts can make a link look surer.";
  return "The strongest links that are unlikely to be chance. A link need not be a cause.";
}

function drawFindings(rules) {
  const passes = new Set(rules);
  const ranked = byMerit.filter((rule) => passes.has(rule));
  const sound = ranked.filter((rule) => merits[rule].isSound);
  const chosen = isRuleList ? ranked.slice(0, FINDINGS) : unalike(sound.length ? sound : ranked);
  const finding = (rule) => {
    const headline = element("button", { onclick: () => pick("rule", rule) }, ...ruleChips(rule));
    const sentence = element("p", {}, ...sentenceNodes(sentenceOf(rule)));
    return element("li", {}, element("div", {}, headline, sentence), rateBars(rule));
  };
  byId("findings").replaceChildren(...chosen.map(finding));
  setNote("findings", [
    rules.length < allRules.length &&
      `Among the ${amount(rules.length, noun)} that the filters leave.`,
    ...(isRuleList ? listNote(rules) : [choiceNote(chosen), `Similar ${noun}s are left out.`]),
  ]);
}
