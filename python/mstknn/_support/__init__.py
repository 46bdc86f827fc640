"""What every layer needs: errors, options, resources, progress, notes and safe output."""
