"""Reading: synchronise, demodulate, and test for significance."""
