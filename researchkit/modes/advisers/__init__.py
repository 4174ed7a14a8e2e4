"""The five kinds of adviser. Each is one member, chosen before anything is sent and never replaced."""
