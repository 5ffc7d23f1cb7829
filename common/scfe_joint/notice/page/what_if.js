// A scorecard's what-if: a slider or a list for each action, and the plan that they make, with its result.

/** `letter` has the letter's own means of wording a plan: `said`, `stepsOf` and `plan`. */
function whatIf(notice, language, letter) {
  const card = notice.scorecard, { said, stepsOf } = letter, chosen = new Map();
  const controls = element("div.actions"), gauge = element("div.gauge"), own = element("div.own-plan");
  const status = element("p"), line = element("div");
  status.setAttribute("role", "status");
  gauge.append(status, line);
  // With the two extreme plans on it, the line keeps its ends while the result moves.
  const extremes = [Math.min, Math.max].map((pick) => ({
    ...predictionAt(card, sum(card.actions.map((action) => pick(0, ...action.settings.map((one) => sum(one.gains)))))),
    reaches_goal: true,
  }));

  function showResult() {
    const settings = card.actions.map((action) => chosen.get(action)).filter(Boolean);
    const isCleared = requiredBy(notice.reasons).every((column) => settings.some((one) => Object.hasOwn(one.changes, column)));
    const plan = settings.length ? optionOf(card, settings, isCleared ? undefined : SHORT) : null, scale = new Scale(notice, language, notice, [plan ?? [], extremes].flat());
    const value = scale.measure(plan ?? notice), badge = plan ? badgeOf(plan) : "short";
    status.replaceChildren(said("span", scale.isChance ? "plan_chance" : "plan_number", { value: stressed(scale.text(value)) }),
      " ", said(`span.badge.${badge}`, badge));
    line.replaceChildren(scale.draw(plan ? value : undefined));
    own.replaceChildren(...(plan ? [letter.plan(plan, scale)] : []));
  }

  function control(action, settings) {
    const steps = settings.map((setting) => stepsOf(setting)[0]);
    const lines = [...new Set(steps.flat().map(({ fact }) => fact))], [first] = lines;
    const stops = [{ value: first.value }, ...settings.map((setting, at) => ({ setting, steps: steps[at], value: steps[at][0].to }))];
    const isSlider = lines.length === 1 && settings.length > 1
      && stops.every(({ value }) => isAmount(first, value) || (first.kind === "date" && value !== null));
    if (isSlider) stops.sort((a, b) => (a.value > b.value) - (a.value < b.value));
    const textOf = (stop) => element("span", stop.setting
      ? language.list(stop.steps.map(({ fact, to }) => [lines.length > 1 && [fact.label, ": "], language.value(fact, to)]))
      : language.say("as_now", { value: language.list(lines.map((fact) => language.value(fact, fact.value))) })).textContent;

    const input = isSlider ? Object.assign(element("input"), { type: "range", min: 0, max: stops.length - 1 })
      : element("select", stops.map((stop, at) => Object.assign(element("option", textOf(stop)), { value: at })));
    const shown = isSlider && picture("bdi.after");
    const take = () => {
      const stop = stops[input.value];
      chosen.set(action, stop.setting);
      if (!isSlider) return;
      shown.textContent = textOf(stop);
      input.setAttribute("aria-valuetext", shown.textContent);
    };
    input.value = stops.findIndex((stop) => stop.setting === chosen.get(action));
    input.oninput = () => {
      take();
      showResult();
    };
    take();
    return element("label.action", element("span.line", stressed(language.list(lines.map((fact) => fact.label))), " ", shown), input);
  }

  let barred = [];
  function show(columns = barred) {
    barred = columns;
    controls.replaceChildren(...card.actions.flatMap((action) => {
      const settings = action.settings.filter((setting) => isAllowed(setting, barred));
      if (!settings.includes(chosen.get(action))) chosen.delete(action);
      return settings.length ? [control(action, settings)] : [];
    }));
    showResult();
  }

  const reset = Object.assign(element("button.button", language.say("reset_button")), {
    onclick() {
      chosen.clear();
      show();
    },
  });
  const trying = element("section.what-if", said("h2", "what_if_title"), said("p", "what_if_intro"), element("div", controls, gauge), reset);
  return { show, nodes: [trying, own] };
}
