"""What a fit is, apart from how it is shown or offered to users."""
