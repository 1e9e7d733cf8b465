"""Help for a person with an empty profile: doctor, bisect and convert."""
