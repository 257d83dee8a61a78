"""The app for clinicians and analysts. It asks and shows; `pipeline.visits` decides."""
