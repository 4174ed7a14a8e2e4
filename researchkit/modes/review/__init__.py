"""`review`: members find defects apart, code groups them, a checker tries to refute them, and a re-review converges."""
