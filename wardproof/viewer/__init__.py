"""The app for clinicians and analysts. Pages ask and show; `services` checks who may."""
