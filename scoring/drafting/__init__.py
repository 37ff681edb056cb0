"""Model-assisted drafting: what is asked, the clean-up pass, and what a curator is shown."""
