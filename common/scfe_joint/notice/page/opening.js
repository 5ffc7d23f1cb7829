// From an unsealed file to the answer: those fields of `scfe open --json` that a letter needs. See open_notice.py.

const REASONS = 4, FIXED_ONE = 2 ** 16, DAY = 86400000;

/** Format 1 has a row for each option, one for the person, and one for each reason. */
function splitMatrix(matrix, outputs) {
  const options = matrix.slice(0, -REASONS - 1), [person, ...reasons] = matrix.slice(-REASONS - 1);
  return {
    exists: options.map((row) => row[0]), is_sure: options.map((row) => row[1]),
    outputs: options.map((row) => row.slice(2, 2 + outputs)), values: options.map((row) => row.slice(2 + outputs)),
    present: person.slice(2, 2 + outputs), is_met: [person[0]], zero: [person[1]],
    reason_exists: reasons.map((row) => row[0]), reason_columns: reasons.map((row) => row[1]),
  };
}

/** The places at which `flags` has a one. Shares of two runs add up to rubbish, and fail here. */
function existing(flags, wordsAt) {
  return flags.flatMap((flag, at) => {
    ensure(flag === 1n || (flag === 0n && wordsAt(at).every((word) => word === 0n)));
    return flag === 1n ? [at] : [];
  });
}

/** The options that the parties found on shares. */
function readOptions(payload, question, goal, facts) {
  const { exists, is_sure, is_met, outputs, values } = payload;
  ensure([...is_sure, ...is_met].every((word) => word === 0n || word === 1n) && values.every((row) => row.length === facts.length));
  return existing(exists, (at) => [is_sure[at], ...outputs[at], ...values[at]]).map((at) => {
    const predicted = prediction(question, outputs[at]), sure = is_sure[at] === 1n;
    return { ...predicted, changes: changes(facts, values[at]), sure, reaches_goal: sure || meets(goal, predicted) };
  });
}

function readNotice({ hers, his, sums }) {
  const { subject, question, verdicts: verdict } = hers, outputs = question.classes.length || 1;
  const parties = Object.entries({ alice: hers.holding, ...(his && { bob: his }) });
  const written = parties.flatMap(([, party]) => party.facts);
  const facts = parties.flatMap(([side, party]) => party.facts.map((fact) => heldFact(fact, party, side)));
  const payload = sums.matrix ? splitMatrix(sums.matrix, outputs) : sums;
  const { reason_exists, reason_columns } = payload;
  ensure(payload.zero[0] === 0n && payload.present.length === outputs);
  ensure(reason_columns.every((place) => place >= 0 && place < facts.length));
  const reasonColumns = existing(reason_exists, (at) => [reason_columns[at]]).map((at) => Number(reason_columns[at]));

  const present = prediction(question, payload.present);
  const bound = (value, at) => (question.are_percentages?.[at] && value !== null
    ? present.prediction + Math.abs(present.prediction) * value / 100 : value);
  const goal = { goal_class: question.goal_class, goal_low: bound(question.goal_low, 0), goal_high: bound(question.goal_high, 1) };
  const scorecard = hers.search ? readScorecard(payload, hers.search, question, goal, written) : null;
  const knockOuts = parties.flatMap(([side, party]) => (party.knock_outs ?? []).map(
    ({ column, reason }) => ({ ...heldFact(party.facts[column], party, side), reason }),
  ));
  const isMet = scorecard ? meets(goal, present) && !knockOuts.length : payload.is_met[0] === 1n;
  const { counterfactuals: options, out_of_reach = false } = scorecard && !isMet ? findOptions(scorecard, [], requiredBy(knockOuts))
    : { counterfactuals: scorecard ? [] : readOptions(payload, question, goal, written) };

  const hasOwnGoal = verdict && "is_met" in verdict;
  const decisionMet = verdict && (hasOwnGoal ? verdict.is_met === 1 : isMet);
  const decisionGoal = verdict && (hasOwnGoal ? Object.fromEntries(Object.keys(goal).map((key) => [key, verdict[key] ?? null])) : goal);
  const isScoreEnough = knockOuts.length > 0 && [goal, decisionGoal ?? goal].every((own) => meets(own, present));
  const scored = ((isMet && decisionMet !== false) || isScoreEnough ? [] : reasonColumns).map((at) => ({ ...facts[at], reason: null }))
    .filter((fact) => !knockOuts.some((own) => own.column === fact.column));
  return {
    ...subject, ...present, ...goal,
    target: question.target, target_label: question.label, target_unit: question.unit,
    target_decimals: question.decimals ?? 0, target_words: question.words ?? {}, target_is_flag: question.is_flag ?? false,
    goal_met: isMet,
    decision: verdict && (decisionMet ? verdict.met : verdict.unmet),
    decision_met: decisionMet,
    decision_goal: decisionGoal,
    decision_if_met: verdict && verdict.met,
    counterfactuals: options, scorecard, out_of_reach,
    reasons: [...knockOuts, ...scored.slice(0, Math.max(0, REASONS - knockOuts.length))],
    facts,
    holders: Object.fromEntries(parties.map(([side, { name, contact }]) => [side, { name, contact }])),
    gives_advice: options.length > 0 || parties.some(([, party]) => party.gives_advice ?? true),
    fell_back: !his,
    date: hers.date,
    legal: hers.legal,
  };
}

function heldFact(fact, party, side) {
  const { name, label, unit, kind, is_state, decimals = 0, words = [], is_flag = false, group = "", choice = "", follows = [], compared = "" } = fact;
  ensure(["", "lower", "higher"].includes(compared));
  return {
    column: name, label, unit, kind, value: cell(fact, fact.value), is_state, held_by: side, decimals, is_flag, group, choice,
    words: Object.fromEntries(words.map(([value, text]) => [cell(fact, value), text])),
    follows: follows.map((at) => party.facts[at].name), compared,
  };
}

const measure = (goal, result) => (goal.goal_class === null ? result.prediction : result.probabilities[goal.goal_class]);

function meets(goal, result) {
  const { goal_low: low, goal_high: high } = goal, value = measure(goal, result);
  if (low === null && high === null) return result.prediction === goal.goal_class;
  return value >= (low ?? -Infinity) && value <= (high ?? Infinity);
}

function prediction({ classes, centre, scale }, outputs) {
  if (!classes.length) return { prediction: centre + scale * (Number(outputs[0]) / FIXED_ONE), probabilities: null };
  const total = Number(outputs.reduce((sum, weight) => sum + weight));
  ensure(total > 0 && outputs.every((weight) => weight >= 0));
  return {
    prediction: classes[outputs.indexOf(outputs.reduce((most, weight) => (weight > most ? weight : most)))],
    probabilities: Object.fromEntries(classes.map((name, at) => [name, Number(outputs[at]) / total])),
  };
}

function changes(facts, words) {
  const values = [...new Float64Array(BigInt64Array.from(words).buffer)].map((v) => (Number.isNaN(v) ? null : v));
  return Object.fromEntries(facts.flatMap((fact, at) => (
    values[at] === fact.value ? [] : [[fact.name, { from: cell(fact, fact.value), to: cell(fact, values[at]) }]]
  )));
}

function cell({ kind, categories }, value) {
  if (value === null) return null;
  ensure(kind === "category" ? value in categories : Number.isFinite(value));
  if (kind === "category") return categories[value];
  if (kind === "date") return new Date(Math.round(value) * DAY).toISOString().slice(0, 10);
  return kind === "integer" ? Math.round(value) : value;
}
