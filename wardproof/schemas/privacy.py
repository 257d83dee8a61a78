"""The smallest group of patients that anything leaving the hospital may describe.

It follows the cell size suppression policy of the US Centers for Medicare & Medicaid Services.
"""

MIN_CELL_PATIENTS = 11
SMALL_CELL = f"1 to {MIN_CELL_PATIENTS - 1} patients"  # as reports describe a smaller group
