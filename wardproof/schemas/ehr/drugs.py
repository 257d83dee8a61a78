"""The drugs that the definitions of sepsis know, by generic name."""

SOFA_VASOPRESSORS = ("norepinephrine", "epinephrine", "dopamine", "dobutamine")
VASOPRESSORS = (*SOFA_VASOPRESSORS, "phenylephrine", "vasopressin")
ANTIBACTERIALS = (
    *("piperacillin-tazobactam", "ampicillin-sulbactam", "amoxicillin-clavulanate"),
    *("ceftazidime-avibactam", "ceftolozane-tazobactam", "trimethoprim-sulfamethoxazole"),
    *("amoxicillin", "ampicillin", "dicloxacillin", "flucloxacillin", "cloxacillin", "nafcillin"),
    *("oxacillin", "penicillin", "piperacillin", "temocillin", "ticarcillin"),
    *("cefaclor", "cefadroxil", "cefazolin", "cefdinir", "cefditoren", "cefepime", "cefiderocol"),
    *("cefixime", "cefoperazone", "cefotaxime", "cefotetan", "cefoxitin", "cefpodoxime"),
    *("cefprozil", "ceftaroline", "ceftazidime", "ceftibuten", "ceftobiprole", "ceftriaxone"),
    *("cefuroxime", "cephalexin", "aztreonam", "doripenem", "ertapenem", "imipenem", "meropenem"),
    *("amikacin", "gentamicin", "kanamycin", "neomycin", "plazomicin", "streptomycin"),
    *("tobramycin", "ciprofloxacin", "delafloxacin", "levofloxacin", "moxifloxacin"),
    *("norfloxacin", "ofloxacin", "azithromycin", "clarithromycin", "erythromycin", "clindamycin"),
    *("doxycycline", "eravacycline", "minocycline", "omadacycline", "tetracycline", "tigecycline"),
    *("dalbavancin", "oritavancin", "teicoplanin", "telavancin", "vancomycin", "daptomycin"),
    *("linezolid", "tedizolid", "chloramphenicol", "colistin", "polymyxin", "fidaxomicin"),
    *("fosfomycin", "metronidazole", "mupirocin", "nitrofurantoin", "quinupristin", "rifampin"),
    *("sulfadiazine", "trimethoprim", "other antibiotic"),
)
ANTIFUNGALS = (
    *("amphotericin", "anidulafungin", "caspofungin", "micafungin", "fluconazole"),
    *("isavuconazole", "itraconazole", "posaconazole", "voriconazole"),
)
ANTIVIRALS = ("acyclovir", "cidofovir", "foscarnet", "ganciclovir", "oseltamivir", "peramivir")
ANTIMICROBIALS = (*ANTIBACTERIALS, *ANTIFUNGALS, *ANTIVIRALS)
