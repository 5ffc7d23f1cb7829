// A scorecard's actions, and the options that follow from them. scorecard/offered_changes.py and option_search.py
// explain both, and must give the same answers. Every logit is an integer.

const UNIT = 2 ** 18, DROPPED_BITS = 16n, FAR = 2 ** 36;
const SURE = 0, MET = 1, SHORT = 2;
const MOST_ACTIONS = 10, MOST_PLANS = 32, LEAST_SHARE = 8, ROUNDING = 128, WIDENING = 2, QUARTERS = 4;

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const added = (first, second) => first.map((number, at) => number + second[at]);

function readScorecard(payload, search, question, goal, facts) {
  const shifted = (words) => words.map((word) => Number(word >> DROPPED_BITS));
  const places = payload.actions.map((_, at) => at);
  ensure(payload.actions.length === search.columns.length && payload.actions.every((word) => word >= 0 && word <= places.length));
  ensure(payload.is_offered.flat().every((word) => word === 0n || word === 1n));
  const actions = places.filter((first) => Number(payload.actions[first]) === first + 1).map((first) => {
    const rows = places.filter((at) => Number(payload.actions[at]) === first + 1);
    const own = rows.map((at) => facts[search.columns[at]]);
    const settings = payload.is_offered[first].flatMap((isOffered, at) => (isOffered ? [{
      changes: changes(own, rows.map((row) => payload.values[row][at])),
      cost: Number(payload.costs[first][at]),
      gains: rows.map((row) => shifted(payload.gains[row][at])).reduce(added),
    }] : []));
    return { columns: own.map((fact) => fact.name), settings: settings.filter((one) => Object.keys(one.changes).length) };
  });
  const [low, high] = logitBounds(question, goal);
  return {
    actions: actions.filter((action) => action.settings.length), members: shifted(payload.members), low, high,
    room: search.room === null ? null : Math.min(Math.ceil(search.room * UNIT), Math.floor((high - low) / 4)),
    margin: search.margin, is_relative: (question.are_percentages ?? []).includes(true),
    k: search.k, max_changes: search.max_changes, classes: question.classes, centre: question.centre, scale: question.scale,
  };
}

function logitBounds({ classes, centre, scale }, { goal_class: name, goal_low: low, goal_high: high }) {
  const lead = (chance) => {
    if (chance === 0 || chance === 1) return chance ? Infinity : -Infinity;
    const root = [1, 2, 3, 4].reduce((own) => Math.sqrt(own), Math.min(chance, 1 - chance) / Math.max(chance, 1 - chance));
    return chance > 0.5 ? 16 * (1 - root) : 16 * (root - 1);
  };
  let ends = classes.length ? [low ?? (high === null ? 0.5 : 0), high ?? 1].map(lead)
    : [low ?? -Infinity, high ?? Infinity].map((value) => (value - centre) / scale);
  if (name === classes[0]) ends = [-ends[1], -ends[0]];
  const [least, most] = ends.map((end) => Math.min(Math.max(end * UNIT, -FAR), FAR));
  return [Math.ceil(least), Math.floor(most)];
}

function predictionAt(card, gain) {
  const logit = (sum(card.members) + gain) / UNIT;
  if (!card.classes.length) return { prediction: card.centre + card.scale * logit, probabilities: null };
  const trailing = [1, 2, 3, 4].reduce((own) => own * own, Math.max(0, 1 - Math.abs(logit) / 16));
  const weights = logit > 0 ? [trailing, 1] : [1, trailing];
  return {
    prediction: card.classes[Number(logit > 0)],
    probabilities: Object.fromEntries(card.classes.map((name, at) => [name, weights[at] / (1 + trailing)])),
  };
}

function widened(card, parts) {
  const widening = Math.floor(QUARTERS * WIDENING * card.margin + 0.5), total = sum(parts);
  return parts.map((own) => QUARTERS * total + widening * (parts.length * own - total));
}

function tierOf(card, gains) {
  const now = sum(card.members), logit = now + sum(gains), room = card.room ?? Infinity;
  if (logit < card.low + ROUNDING || logit > card.high - ROUNDING) return SHORT;
  const logits = card.is_relative ? widened(card, gains).map((own) => own + QUARTERS * now) : widened(card, added(card.members, gains));
  return logits.every((own) => own >= QUARTERS * (card.low + room) && own <= QUARTERS * (card.high - room)) ? SURE : MET;
}

/** Any settings, one at most from each action, as an option. */
function optionOf(card, settings, tier) {
  const gains = settings.map((own) => own.gains).reduce(added, card.members.map(() => 0));
  const own = tier ?? tierOf(card, gains);
  return {
    ...predictionAt(card, sum(gains)),
    changes: Object.fromEntries(settings.flatMap((setting) => Object.entries(setting.changes))),
    sure: own === SURE,
    reaches_goal: own !== SHORT,
  };
}

const isAllowed = (setting, barred) => !barred.some((column) => Object.hasOwn(setting.changes, column));

/** The columns that fail a knock-out rule. */
const requiredBy = (reasons) => reasons.filter((own) => own.reason).map((own) => own.column);

function findOptions(card, barred = [], required = []) {
  if (!required.length) return optionsFrom(card, barred);
  const start = [];
  const actions = card.actions.map(({ columns, settings }) => {
    const allowed = settings.filter((own) => isAllowed(own, barred));
    if (!allowed.length || !columns.some((column) => required.includes(column))) return { columns, settings };
    const first = allowed.reduce((least, own) => (own.cost < least.cost ? own : least)), undone = first.gains.map((gain) => -gain);
    start.push({ ...first, columns });
    return { columns, settings: allowed.map((own) => ({ ...own, cost: own.cost - first.cost, gains: added(own.gains, undone) })) };
  });
  if (!required.every((column) => start.some((own) => own.columns.includes(column)))) return { counterfactuals: [], out_of_reach: true };
  const alone = optionOf(card, start), members = start.map((own) => own.gains).reduce(added, card.members);
  const found = alone.reaches_goal ? { counterfactuals: [], out_of_reach: false } : optionsFrom({ ...card, actions, members }, barred);
  const completed = found.counterfactuals.map((option) => {
    const kept = start.filter((own) => isAllowed(option, own.columns));
    return { ...option, changes: Object.fromEntries([...kept, option].flatMap((own) => Object.entries(own.changes))) };
  });
  return { ...found, counterfactuals: completed.length ? completed : [alone] };
}

function optionsFrom(card, barred) {
  const now = sum(card.members);
  const [sign, need] = now - card.low < card.high - now ? [1, card.low - now] : [-1, now - card.high];
  const helpful = card.actions.map((action) => action.settings.filter((own) => isAllowed(own, barred)).map((own) => (
    { cost: own.cost, progress: sign * sum(own.gains), least: sign * sum(own.gains), gains: own.gains, settings: [own] }
  )).filter((own) => own.progress > 0));
  const isOutOfReach = sum(helpful.map(mostProgress)) < need;
  const agreed = helpful.map((steps) => steps.filter((own) => widened(card, own.gains).every((part) => sign * part > 0)));
  let chosen = searchActions(card, agreed);
  if (!isOutOfReach && chosen.every(({ tier }) => tier === SHORT)) {
    const doubted = searchActions(card, helpful).filter(({ tier }) => tier !== SHORT).map((own) => ({ ...own, tier: MET }));
    if (doubted.length) chosen = doubted;
  }
  return { counterfactuals: chosen.map(({ settings, tier }) => optionOf(card, settings, tier)), out_of_reach: isOutOfReach };
}

const mostProgress = (plans) => Math.max(0, ...plans.map((own) => own.progress));

function searchActions(card, all) {
  const actions = all.filter((steps) => steps.length).sort((a, b) => mostProgress(b) - mostProgress(a)).slice(0, MOST_ACTIONS);
  const now = sum(card.members), overshoot = now < card.low ? card.high - now : now - card.low;
  const joined = (a, b) => ({
    cost: a.cost + b.cost, progress: a.progress + b.progress, least: Math.min(a.least, b.least),
    gains: added(a.gains, b.gains), settings: [...a.settings, ...b.settings],
  });
  const found = [], short = [], fronts = [[]], tiers = [SHORT];
  for (let mask = 1; mask < 1 << actions.length; mask += 1) {
    const places = actions.map((_, at) => at).filter((at) => mask >> at & 1), last = places.at(-1);
    let tier = Math.min(...places.map((at) => tiers[mask ^ 1 << at])), plans = [];
    if (tier !== SURE && places.length <= card.max_changes) {
      plans = places.length > 1 ? fronts[mask ^ 1 << last].flatMap((a) => actions[last].map((b) => joined(a, b))) : actions[last];
      plans = plans.filter((own) => own.progress <= overshoot).sort((a, b) => a.cost - b.cost || b.progress - a.progress);
    }
    const [best] = plans.filter((own) => LEAST_SHARE * own.least >= own.progress)
      .map((own) => ({ ...own, mask, tier: tierOf(card, own.gains) }))
      .sort((a, b) => a.tier - b.tier || (a.tier === SURE ? 0 : b.progress - a.progress));
    if (best) short.push(best);
    if (best?.tier < tier) {
      tier = best.tier;
      found.push(best);
    }
    fronts.push(paretoFront(plans));
    tiers.push(tier);
  }
  if (!found.length) return short.sort((a, b) => b.progress - a.progress).slice(0, 1);
  found.sort((a, b) => a.tier - b.tier || a.cost - b.cost || a.mask - b.mask);
  const room = card.room ?? 0;
  const withRoom = found.filter((own) => now + sum(own.gains) >= card.low + room && now + sum(own.gains) <= card.high - room);
  const fit = withRoom.length ? withRoom : found;
  const avoiding = actions.map((_, at) => fit.find((own) => !(own.mask >> at & 1)));
  const needed = fit.filter((own) => own === fit[0] || avoiding.includes(own));
  const kept = [...needed, ...fit.filter((own) => own.tier === SURE && !needed.includes(own))].slice(0, card.k);
  return fit.filter((own) => kept.includes(own));
}

function paretoFront(plans) {
  const front = [];
  for (const plan of plans) if (!front.length || plan.progress > front.at(-1).progress) front.push(plan);
  if (front.length <= MOST_PLANS) return front;
  return Array.from({ length: MOST_PLANS }, (_, at) => front[Math.floor(at * (front.length - 1) / (MOST_PLANS - 1))]);
}
