

xPlaceholder*
dtype0

addAddV2xx*
T0

add_2AddV2addx*
T0
;
add_1AddV2add_2x*
T0*
_class

loc:@add_2
-
	my_outputIdentityadd_1^add_2*
T0"ª