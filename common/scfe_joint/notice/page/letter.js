// An opened notice as a letter.

/** The facts as a reader sees them. A one-hot group is one line, whose value names the flag that is set. */
function linesOf(notice, language) {
  const groups = new Map();
  for (const fact of notice.facts) {
    const key = fact.group ? `${fact.held_by} ${fact.group}` : fact;
    groups.set(key, [...(groups.get(key) ?? []), fact]);
  }
  return [...groups.values()].map((members) => {
    const [first] = members, columns = members.map((fact) => fact.column);
    const valueIn = (changes) => {
      const cells = members.map((fact) => (Object.hasOwn(changes, fact.column) ? changes[fact.column].to : fact.value));
      if (!first.group) return cells[0];
      const choices = members.filter((_, at) => isSet(cells[at])).map((fact) => fact.choice);
      return choices.join(", ") || (cells.includes(null) ? null : language.wording.none_set);
    };
    const asOne = first.group && { label: first.group, kind: "category", words: {}, is_flag: false, is_state: false };
    return { ...first, ...asOne, value: valueIn({}), columns, valueIn };
  });
}

const badgeOf = (option) => (option.sure ? "sure" : option.reaches_goal ? "unsure" : "short");

function writeLetter(notice, language) {
  const lines = linesOf(notice, language), { counterfactuals } = notice;
  const scale = new Scale(notice, language, notice, counterfactuals);
  const hasOtherGoal = Object.entries(notice.decision_goal ?? {}).some(([key, value]) => notice[key] !== value);
  const isFavourable = notice.decision_met ?? notice.goal_met, needsNothing = isFavourable && notice.goal_met;

  const said = (selector, key, values) => element(selector, language.say(key, values));
  const holder = (side) => {
    const { name } = notice.holders[side];
    return name ? isolated(name) : language.say(side === "alice" ? "sender" : "partner");
  };
  const heldBy = (selector, side) => said(selector, "held_by", { holder: holder(side) });
  const section = (key, ...children) => element("section", said("h2", key), children);
  const changesOf = ({ changes }) => lines
    .filter((line) => line.columns.some((column) => Object.hasOwn(changes, column)))
    .map((line) => ({ fact: line, from: line.value, to: line.valueIn(changes) }));

  function head() {
    const detail = (key, text) => element("div", said("dt", key), element("dd", isolated(text)));
    return element(
      "header",
      notice.holders.alice.name && element("p.sender", holder("alice")),
      element("dl.details", detail("about", notice.id), detail("date", language.date(notice.date)),
        detail("reference", notice.request)),
    );
  }

  function range(own) {
    const { goal_low: low, goal_high: high } = own.target;
    const bound = (value) => value !== null && stressed(own.bound(value));
    if (!own.goal) return language.say("likeliest");
    if (low === null && high === null) return language.say("over", { value: bound(own.goal[0]) });
    const key = high === null ? "at_least" : low === null ? "at_most" : "between";
    return language.say(key, { low: bound(low), high: bound(high) });
  }

  function estimate(own) {
    const outcome = { kind: "category", words: notice.target_words, is_flag: notice.target_is_flag };
    return language.say(own.isChance ? "chance_now" : "number_now", {
      target: isolated(notice.target_label),
      outcome: own.isChance && isolated(language.value(outcome, own.target.goal_class)),
      value: stressed(own.text(own.now)),
    });
  }

  function verdict() {
    const state = isFavourable ? "met" : "unmet";
    const own = hasOtherGoal ? new Scale(notice, language, notice.decision_goal, []) : scale;
    const goal = language.say(notice.decision ? "goal_of_decision" : "goal_alone", {
      decision: isolated(notice.decision_if_met),
      range: range(own),
    });
    return element(
      `section.verdict.${state}`,
      element("h2", said("span.kicker", notice.decision ? "decision" : "result"), " ",
        notice.decision ? isolated(notice.decision) : language.say(state)),
      element("p", estimate(own), " ", goal),
      own.draw(),
      notice.reasons[0]?.reason && said("p", "knocked_out"),
      needsNothing && said("p", "nothing_needed"),
    );
  }

  function reasons() {
    if (!notice.reasons.length) return section("reasons_title", said("p", "no_reasons"));
    const items = notice.reasons.map(({ column, held_by, reason }) => {
      const line = lines.find((own) => own.held_by === held_by && own.columns.includes(column));
      return element(
        "li",
        reason && element("div", stressed(reason)),
        element("div.line", (reason ? isolated : stressed)(line.label), " ", isolated(language.value(line, line.value))),
        element("div.notes", heldBy("span.holder", held_by), !reason && line.compared !== "" && [" ", said("span.muted", line.compared)]),
      );
    });
    return section("reasons_title", said("p.lead", "reasons_intro"), element("ol.reasons", items));
  }

  function clause({ fact, from, to }) {
    const shown = (value) => {
      const text = language.value(fact, value);
      const isPhrase = wordsFor(fact.words, value) || (fact.kind === "category" && value !== null);
      return isPhrase && !isFlagValue(fact, value) ? language.say("quoted", { value: text }) : text;
    };
    const areAmounts = isAmount(fact, from) && isAmount(fact, to);
    return language.say(areAmounts ? (to > from ? "rises" : "falls") : "becomes", {
      label: isolated(fact.label), from: isolated(shown(from)), to: stressed(shown(to)),
    });
  }

  /** What the person changes, and what then moves by itself: derived columns and near copies. */
  function stepsOf(own) {
    const all = changesOf(own);
    const first = all.filter(({ fact }) => !fact.follows.some((column) => Object.hasOwn(own.changes, column)));
    return first.length ? [first, all.filter((change) => !first.includes(change))] : [all, []];
  }

  function option(own, title, scale) {
    const [steps, following] = stepsOf(own), after = scale.measure(own), badge = badgeOf(own);
    const moved = following.map(({ fact, to }) => language.say("follows_to", {
      label: isolated(fact.label), to: isolated(language.value(fact, to)),
    }));
    return element(
      "section.option",
      element("h3", title, " ", said(`span.badge.${badge}`, badge)),
      said("p.sentence", scale.isChance ? "option_chance" : "option_number", {
        changes: language.list(steps.map(clause)),
        value: stressed(scale.text(after)),
        now: isolated(scale.text(scale.now)),
      }),
      moved.length > 0 && said("p.muted", "following", { changes: language.list(moved) }),
      element("ul.changes", steps.map((change) => element(
        "li", stressed(change.fact.label), " ", heldBy("span.holder", change.fact.held_by), drawChange(change, language),
      ))),
      scale.draw(after),
      badge === "unsure" && said("p.muted", "unsure_note"),
      badge === "short" && (scale.goal ? said("p", "short_by", { gap: stressed(scale.gap(after)) }) : said("p", "short_note")),
    );
  }

  /** The options, under a tick box for each fact that the person may be asked to change. A scorecard's options
   * are found anew after each tick, and its what-if follows them. */
  function choices() {
    const { scorecard } = notice, lead = element("div"), listed = element("div"), status = element("p.remaining");
    status.setAttribute("role", "status");
    const offered = scorecard?.actions.flatMap((action) => action.settings) ?? counterfactuals;
    const asked = lines.filter((line) => offered.some((own) => stepsOf(own)[0].some(({ fact }) => fact === line)));
    const ticks = asked.map(() => Object.assign(element("input"), { type: "checkbox", onchange: update }));
    const trying = scorecard && asked.length > 0 && whatIf(notice, language, {
      said, stepsOf, plan: (own, line) => option(own, said("span", "plan_title"), line),
    });

    function update() {
      const barred = asked.filter((_, at) => ticks[at].checked), columns = barred.flatMap((line) => line.columns);
      const found = scorecard && barred.length ? findOptions(scorecard, columns, requiredBy(notice.reasons)) : notice;
      const left = found.counterfactuals.filter((own) => isAllowed(own, columns));
      const count = left.filter((own) => own.reaches_goal).length;
      const verdict = (own) => [language.say(own.out_of_reach ? "out_of_reach" : "no_options"), own.counterfactuals.length > 0 && [" ", language.say("nearest")]];
      const labels = language.list(barred.map((line) => language.say("quoted", { value: isolated(line.label) })));
      status.replaceChildren(element("span", barred.length > 0 && [
        language.say(scorecard ? "found_without" : "remaining", { labels, count, total: counterfactuals.length }),
        !count && [" ", scorecard ? verdict(found) : language.say("none_remain")],
      ]));
      lead.replaceChildren(counterfactuals.some((own) => own.reaches_goal) ? said("p.lead", "options_intro") : element("p.lead", verdict(notice)));
      const line = found === notice ? scale : new Scale(notice, language, notice, left);
      listed.replaceChildren(...left.map((own, at) => option(own, said("span", "option_title", { number: at + 1 }), line)));
      if (trying) trying.show(columns);
    }

    update();
    const labels = asked.map((line, at) => element(
      "label", stressed(line.label), " ", element("span.tick", ticks[at], said("span", "cannot_change")),
    ));
    const hasChoice = scorecard ? asked.length > 1 : counterfactuals.length > 1;
    return [
      lead, hasChoice && element("fieldset", said("legend", "cannot_title"), labels), status, listed, trying && trying.nodes,
      offered.length > 0 && element("div.promise", said("h3", "promise_title"), said("p", "promise")),
    ];
  }

  function advice() {
    const sender = holder("alice");
    if (!notice.gives_advice) return said("p.note", "reasons_only", { sender });
    const goal = hasOtherGoal && element(
      "p", language.say("other_goal"), " ",
      notice.goal_class !== notice.decision_goal.goal_class && [estimate(scale), " "],
      language.say("goal_alone", { range: range(scale) }),
    );
    if (notice.goal_met) return section("options_title", goal, said("p", "other_goal_met", { sender }));
    return section("options_title", goal, choices());
  }

  function holding(side) {
    const { contact } = notice.holders[side];
    return element(
      "section.holding",
      heldBy("h3", side),
      element("dl", lines.filter((line) => line.held_by === side).map((line) => element(
        "div.line", element("dt", isolated(line.label)), element("dd", isolated(language.value(line, line.value))),
      ))),
      contact && element("p.contact", said("span.kicker", "contact"), " ", isolated(contact)),
    );
  }

  return element(
    "div",
    head(),
    said("h1", "title"),
    verdict(),
    notice.fell_back ? said("p", "intro_alone", { sender: holder("alice") }) : element(
      "p", language.say("intro", { sender: holder("alice"), partner: holder("bob") }),
      !needsNothing && [" ", language.say("unseen")],
    ),
    !needsNothing && [reasons(), advice()],
    section("facts_title", said("p.lead", "facts_intro"), element("div.holdings", Object.keys(notice.holders).map(holding))),
    notice.legal && section("legal_title", element("p.legal", notice.legal)),
  );
}
