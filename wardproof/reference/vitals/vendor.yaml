name: reference-vitals
display_name: Reference vital signs
description: >-
  Bundled with wardproof to demonstrate a validation; not a medical device. It weighs heart rate
  times respiration, plus age, against systolic pressure.
version: "1"
image: built-on-demand
contract: batch
command: [python3, model.py, /input, /output]
variables: [HR, Resp, SBP, Age, ICULOS]
threshold: 0.5
output: {format: csv, files: scores.csv, stay: encounter, hour: icu_hour, risk: score}
