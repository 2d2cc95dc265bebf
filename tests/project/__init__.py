"""Tests of the project as a whole: its manual, its installation and its promises to users."""
