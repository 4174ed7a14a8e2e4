"""The only place that spawns, pumps, confines and kills."""
