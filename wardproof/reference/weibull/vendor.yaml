name: reference-weibull
display_name: Reference Weibull-Cox
description: >-
  Bundled with wardproof to demonstrate a validation; not a medical device. It was fitted on
  hospital A of the PhysioNet 2019 challenge, so its figures on those stays flatter it.
version: "1"
image: built-on-demand
contract: physionet2019
