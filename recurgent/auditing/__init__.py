"""`audit` and `review`: independent programs vote, and their disagreement marks the doubt."""
