"""The recipe of the built-in scorer: small boosted trees that weigh one series of impacts.

They learn from 5,000 simulated machines, half of them with a rival of a flaw, and from the real
rigs, each also at 25.6, 12.8 and 3.2 kHz. Each feature may push only the way that physics says.
"""
