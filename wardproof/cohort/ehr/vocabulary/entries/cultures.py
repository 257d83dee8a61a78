"""What cultures, and the specimens of a microbiology table, are called."""

import re

# Each is an entry alone, and in each of `_FORMS`.
_SPECIMENS = {
    "blood": """
        blood | BLD | whole blood | peripheral blood | blood peripheral | blood venipuncture
        venous blood | blood venous | arterial blood | blood arterial | blood central line
        blood line | blood aerobic | blood anaerobic | aerobic blood | anaerobic blood
        blood aerobic and anaerobic | blood fungal | fungal blood | blood routine | blood adult
    """,
    "urine": """
        urine | urine catheter | urine catheter specimen | catheter urine | urine voided specimen
        urine clean catch | clean catch urine | midstream urine | MSU | CSU | urine kidney
        urine suprapubic aspirate | urine prostatic massage
    """,
    "respiratory": """
        respiratory | lower respiratory | sputum | sputum expectorated | sputum induced
        sputum tracheal specimen | tracheal aspirate | endotracheal aspirate | BAL | mini-BAL
        bronchoalveolar lavage | bronchial lavage | bronchial washings | bronchial brush
        bronchial brush - protected | throat | throat swab | throat for strep | nasopharynx
    """,
    "fluid": """
        fluid | body fluid | sterile fluid | fluid other | CSF | CSF spinal fluid | spinal fluid
        cerebrospinal fluid | pleural fluid | peritoneal fluid | ascites | ascitic fluid | bile
        pericardial fluid | joint fluid | synovial fluid | prosthetic joint fluid | dialysis fluid
        drain fluid | amniotic fluid
    """,
    "wound": "wound | wound swab | swab | abscess | pus | tissue | skin | fluid wound",
    "stool": "stool | feces | faeces | fecal swab",
    "other": """
        catheter tip | catheter tip-IV | line tip | foreign body | bone marrow | biopsy | foot | ear
        eye | aspirate | skin scrapings | nail scrapings | corneal eye scrapings | postmortem
        stem cell - blood | foreign body - sonication | other
    """,
}
_FORMS = (
    "{}",
    "{} culture",
    "{} cultures",
    "culture {}",
    "culture of {}",
    "{} cx",
    "{} C&S",
    "{} MC&S",
    "{} culture and sensitivity",
    "{} specimen",
    "{} for culture",
)
_WHOLE_NAMES = {
    "blood": """
        BC | BCX | blood C/S | blood culture x2 | blood cultures x2 | blood culture 1
        blood culture 2 | blood culture set 1 | blood culture set 2 | blood culture routine
        blood culture aerobic | blood culture anaerobic | blood culture peripheral
        blood culture aerobic and anaerobic | blood culture with PCR ID | blood culture - neonate
        blood culture (myco/f lytic bottle) | bacteria identified in blood by culture | Blutkultur
        hémoculture | hemocultivo | emocoltura
    """,
    "urine": "UCX | bacteria identified in urine by culture",
    "fluid": "fluid received in blood culture bottles",
    "stool": "stool (received in transport system)",
    "screening": """
        screening | screening culture | surveillance culture | MRSA screen | MRSA screening
        MRSA swab | MRSA culture | MRSA nasal swab | MRSA PCR | VRE screen | VRE swab | CRE screen
        CPE screen | staph aureus swab | staph aureus screen | nasal swab | nose swab | rectal swab
        infection control yeast | rapid respiratory viral screen & culture
    """,
    "serology": """
        serology | serology/blood | immunology | immunology (CMV) | blood (EBV) | blood (CMV AB)
        blood (toxo) | blood (lyme) | blood (malaria) | direct antigen test for herpes simplex
        rapid respiratory viral antigen test
    """,
    "other": """
        influenza A/B by DFA | blood culture (post-mortem) | viral culture | fungal culture
        anaerobic culture | aerobic culture | genital culture | anorectal/vaginal
        anorectal/vaginal culture
    """,
}


def _names(kind: str) -> str:
    """Return the entries of a kind of culture: its specimens in each form, and whole names."""
    specimens = [name for name in re.split(r"[|\n]", _SPECIMENS.get(kind, "")) if name.strip()]
    written_out = (form.format(specimen) for specimen in specimens for form in _FORMS)
    return "|".join([*written_out, _WHOLE_NAMES.get(kind, "")])


ENTRIES = {"culture": {kind: _names(kind) for kind in _SPECIMENS | _WHOLE_NAMES}}
