"""The one study that every verb takes."""
