"""Lets a warm call of a whole job, such as `dct`, skip its argument work and go to its launches.

A job's function checks its arguments, takes views, and calls pipelines or transforms. When a call
comes again, `recording` notes what it launches, `script` works out whose memory each launch uses,
and `functions` keeps that script for later calls with the same options and layouts.
"""
