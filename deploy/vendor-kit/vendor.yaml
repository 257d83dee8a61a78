name: example
display_name: Example shock index
version: "1.0"
task: sepsis
image: example/sepsis:1.0   # to send a file instead, write  archive: example.tar.gz
contract: hourly
variables: [HR, SBP]        # leave out to get all 40
threshold: 0.45             # alert at or above this risk
