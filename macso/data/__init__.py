"""Everything between raw data and a batch.

`sources` lists the formats, and `download` fetches their files. `prepare` calls one of the
`readers`, which decodes the files into a `writer`. `prepared` opens the result, `splits` divides
it, and `batches` and `features` turn its rows into a network's input.
"""
