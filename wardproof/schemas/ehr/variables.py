"""The 40 variables of the PhysioNet 2019 challenge, in its column order."""

VITALS = ("HR", "O2Sat", "Temp", "SBP", "MAP", "DBP", "Resp", "EtCO2")
LABS = (
    *("BaseExcess", "HCO3", "FiO2", "pH", "PaCO2", "SaO2", "AST", "BUN", "Alkalinephos"),
    *("Calcium", "Chloride", "Creatinine", "Bilirubin_direct", "Glucose", "Lactate", "Magnesium"),
    *("Phosphate", "Potassium", "Bilirubin_total", "TroponinI", "Hct", "Hgb", "PTT", "WBC"),
    *("Fibrinogen", "Platelets"),
)
HOUR = "ICULOS"
CONTEXT = ("Age", "Gender", "Unit1", "Unit2", "HospAdmTime", HOUR)
VARIABLES = VITALS + LABS + CONTEXT

# The challenge's column names for the truth and for a model's output.
LABEL = "SepsisLabel"
RISK = "PredictedProbability"
ALERT = "PredictedLabel"

# The variables that give a model a patient's protected traits.
PROTECTED_TRAITS = {"Age": "age", "Gender": "sex"}

# Hourly signs that a raw export may give, for baselines. No vendor gets them.
CONFUSED = "Confused"
ON_OXYGEN = "OnOxygen"
