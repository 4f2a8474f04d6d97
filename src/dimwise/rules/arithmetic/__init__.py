"""Shape arithmetic that dialects share. A dialect states only its conventions, such as how it rounds."""
