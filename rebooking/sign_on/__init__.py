"""Single sign-on for staff, over OpenID Connect."""
