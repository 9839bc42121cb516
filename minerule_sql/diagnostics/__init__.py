"""What users are told of their data: notes, misreads, and the causes of refusals."""
