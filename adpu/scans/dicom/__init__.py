"""DICOM: from loose files to series, people and volumes."""
