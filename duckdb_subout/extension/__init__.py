"""Registration, Arrow in and out, and running and cancelling jobs."""
