"""What clinicians see and fill in when they read an ICU stay."""
