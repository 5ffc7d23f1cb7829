# The method of Molhoek and Van Laanen, "Secure Counterfactual Explanations in a Two-party Setting".
# To use it, put the keys under `alice` into Alice's config, and those under `bob` into Bob's.
# `plain` exposes both parties' data to each other: it is for reproducing the paper only.

alice:
  reveal: values
  study:
    model: deep
    protection: plain
    synthesizer: ctgan          # needs `scripts/setup sdv`
    synthesizer_epochs: 2500
    generator: regress
    network: {epochs: 10}
    generator_network: {epochs: 20}
    candidates: pool            # give ages and dates `change: any`, or rows must match the person in them
    ranking: paper              # Protocol 1 as printed; `sieve` is far faster
    loss: {l0: 1, l1: 1, l2: 1}

bob:
  reveal: values
  policy: {allow_plain: true}
