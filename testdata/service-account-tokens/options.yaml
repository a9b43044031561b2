# The account is not named here. It comes along because the token `ci` needs it.
includedNames: [ci, "*-token-*"]
