name: reference-sirs
display_name: Reference SIRS
description: >-
  Bundled with wardproof to demonstrate a validation; not a medical device. It counts the four
  SIRS criteria, so its figures should equal the SIRS baseline's.
version: "1"
image: built-on-demand
contract: hourly
command: [python3, model.py]
variables: [HR, Temp, Resp, PaCO2, WBC]
scale: [0, 1]  # the share of criteria met, which is no probability
threshold: 0.5
