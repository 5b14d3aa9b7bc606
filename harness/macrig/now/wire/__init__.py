"""The NOW wire: framing, messages and one guest connection."""
