"""Arrays only: blocks of rows, their moments, and the factorisation that decides rank."""
