"""`backtest`: members review commits that brought defects in, and a judge compares their findings with the fixes."""
