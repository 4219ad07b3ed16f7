"""Small input files of every kind that a mixture analysis reads."""

from genomc.mixture.spelling import read_allele

EVIDENCE = """\
Sample Name,Marker,Dye,Allele 1,Size 1,Height 1,Allele 2,Size 2,Height 2,Allele 3,Size 3,Height 3
stain,D3S1358,B,14,117.1,62,15,121.2,705,16,125.3,410
stain,vWA,B,16,177.0,55,17,181.0,640,,,
stain,AMEL,G,X,98.6,900,Y,104.8,850,,,
stain,TH01,Y,6,187.1,520,9.3,202.2,480,,,
stain,FGA,Y,,,,,,,,,
"""
REFERENCES = """\
Sample Name,Marker,Allele 1,Allele 2
Ann,D3S1358,15,16
Ann,vWA,17,17
Ann,TH01,6,9.3
Bo,D3S1358,14,18
Bo,vWA,16,19
Bo,TH01,7,9
"""
WIDE_REFERENCES = """\
Sample ID,AMEL,D3S1358,vWA,TH01
Ann,"X,X","15,16","17,17","6,9.3"
Bo,"X,Y","14,18","16,19","7,9"
"""
FREQUENCIES = """\
Allele,D3S1358,vWA,TH01,FGA
6,,,0.25,
9,,,0.4,
9.3,,,0.35,
14,0.1,,,
15,0.5,,,
16,0.4,0.45,,
17,,0.55,,
22,,,,1
N,400,400,400,400
"""
LISTED_FREQUENCIES = "Marker,Allele,Frequency,N\nTH01,6,.25,400\nTH01,9,.4,400\nTH01,9.3,.35,400\n"
MANIFEST = """\
case,files,references,contributors,frequencies,precision,together,seed,markers
knife,evidence.csv,a.csv|b.csv,2-3,evidence.csv#nist,0.05,yes,1,
chr21,chr21.gen,,,,0.01,,2,"M1,M2"
"""
STRIDER_CSV = """\
D3S1358
Allele,NORTH,"SOUTH LAND"
,200,100
15,0.75,0.5
16,0.25,0.5
TH01
Allele,"SOUTH LAND",NORTH,WEST
,100,200,50
6,0.4,1,1
9.3,0.6,,
"""
STRIDER_XML = """\
<frequencies>
<marker><name>D3S1358</name>
<origin name="NORTH" n="200"><frequency allele="15">0.75</frequency><frequency allele="16">0.25</frequency>
</origin></marker>
<marker><name>TH01</name><origin name="NORTH" n="200"><frequency allele="6">1</frequency></origin></marker>
</frequencies>
"""
PANELS = """\
#GeneMapper ID-X
Version\tGMID-X v 1.4
Kit type:\tMICROSATELLITE
Chemistry Kit\tHouse\tnone
Panel\tHouse_v1\tnull
#Marker\tDye\tMin\tMax\tControl\tRepeat
D3S1358\tblue\t96.0\t141.0\t15,16\t4\t0.1\tnone
vWA\tblue\t151.0\t215.0\t14,16\t4\t0.1\tnone
AMEL\tgreen\t96.0\t108.0\tX,Y\t9\t0.0\tnone
TH01\tyellow\t174.0\t220.0\t7,9.3\t4\t0.05\tnone
FGA\tyellow\t221.0\t380.0\t24,26\t4\t0.1\tnone
"""
BINS = """\
Version\tGMID-X v 1.4
Chemistry Kit\tHouse
BinSet Name\tHouse_bins
Panel Name\tHouse_v1
Marker Name\tD3S1358
14\t117.0\t0.5\t0.5
15\t121.0\t0.5\t0.5\tvirtual
Marker Name\tvWA
16\t177.0\t0.5\t0.5
Marker Name\tAMEL
X\t98.5\t0.5\t0.5
Marker Name\tTH01
9.3\t202.0\t0.5\t0.5
Marker Name\tFGA
22\t259.0\t0.5\t0.5
"""


def write(folder, text, name="table.csv"):
    path = folder / name
    path.write_text(text, encoding="utf-8")
    return path


def alleles(text):
    return tuple(map(read_allele, text.split()))
