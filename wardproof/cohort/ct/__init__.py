"""Chest CT: DICOM in, checked and de-identified series, and DICOM out."""
