# The public schema. The coordinator and every site need the same content, and no epsilon covers it.
# It was drafted from a sample, whose quantiles and common labels it shows: review it before sharing it.
target: approved
classes: ["no", "yes"]

columns:
  age: {type: integer, range: [18.0, 19.0, 20.0, 21.0, 32.0, 41.0, 53.0, 73.0, 83.0, 88.0, 89.0, 90.0], typical: 53.0, decimals: 0}
  income: {range: [2.9, 8.7, 10.0, 20.4, 28.7, 47.8, 68.2, 81.7, 97.6, 105.2, 109.5, 111.2, 118.6], typical: 68.2, decimals: 1, missing: true}
  plan: {type: category, categories: [basic, plus, pro]}
  joined: {type: date, range: ["2020-02-01", "2020-02-05", "2020-02-25", "2020-06-28", "2020-11-24", "2021-07-05", "2022-04-02", "2023-01-10", "2023-05-12", "2023-08-12", "2023-10-12", "2023-11-24", "2023-12-30"], typical: "2022-04-02", decimals: 0}
