"""The pages that belong to no app: refusals and the API's reference."""
