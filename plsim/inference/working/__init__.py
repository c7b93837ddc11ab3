"""The working model, from which every interval comes, and what it has to leave out."""
